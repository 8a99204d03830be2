// Telling the user what became of a write.

let fading;

export function toast(message, ok = true) {
  const box = document.getElementById("toast");
  Object.assign(box, { textContent: message, className: ok ? "shown" : "shown bad" });
  clearTimeout(fading);
  fading = setTimeout(() => (box.className = ""), (ok ? 2500 : 6000) + 50 * message.length);
}

export const noticeOf = (form) => form.querySelector(".notice");

/** A form has one notice at a time, at its end. */
export function attach(form, notice) {
  noticeOf(form)?.remove();
  notice.classList.add("notice");
  notice.dataset.own = "";
  form.append(notice);
}

/** Beside the form, unless that is out of sight by now. */
export function tell(form, message, ok = true) {
  if (!form.checkVisibility()) return toast(message, ok);
  const look = ok ? { className: "note", role: "status" } : { className: "problem", role: "alert" };
  attach(form, Object.assign(document.createElement("p"), look, { textContent: message }));
}

export const complain = (form, message) => tell(form, message, false);
