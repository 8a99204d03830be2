// A field has the value that the server sent, or one that is the user's own.

const isText = (field) => field.matches("textarea, input:not([type])");
export const fieldsIn = (root) => [...root.querySelectorAll("form[method=post] :is(input, textarea, select)")];

export function served(field) {
  if (!field.options) return field.defaultValue;
  return (field.querySelector("[selected]") ?? field.options[0]).value;
}

const differs = (field) =>
  field.type === "radio" ? field.checked && !field.defaultChecked : field.value !== served(field);
export const changedIn = (root) => fieldsIn(root).filter(differs);
export const typedIn = (root) => changedIn(root).filter(isText);
export const valuesOf = (fields) => Object.fromEntries(fields.map((field) => [field.name, field.value]));

/** Gives the `own` values by name, and every other field what the server sent. */
export function fill(form, own) {
  for (const field of fieldsIn(form)) {
    const wanted = own[field.name] ?? served(field);
    if (field.type !== "radio") {
      if (field.value !== wanted) field.value = wanted;
    } else field.checked = field.name in own ? field.value === wanted : field.defaultChecked;
  }
}
