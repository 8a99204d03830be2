// All that a navigation gets, since it cannot carry the key. This asks again with the key.
// It blocks, so that the page loads as any other does: with no flash, and at its old scroll position.
{
  const RETRY_MS = 2000;

  /** Null unless the console itself answered. */
  const askWith = (key) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href, false);
    request.setRequestHeader("x-key", key);
    try {
      request.send();
    } catch {
      return null;
    }
    return request.getResponseHeader("x-console") ? request : null;
  };

  const offered = location.hash.match(/^#key=([\w-]+)$/)?.[1];
  let reply = null;
  for (const key of new Set([offered, localStorage.getItem("key") ?? "none"].filter(Boolean))) {
    reply = askWith(key);
    if (reply?.status === 403) continue;
    // Any site can make a link, so a key is stored only once it has worked.
    if (reply) localStorage.setItem("key", key);
    break;
  }
  if (reply && offered) history.replaceState(null, "", location.pathname + location.search);
  if (!reply) {
    document.documentElement.textContent = "The console did not answer. Trying again…";
    setTimeout(() => location.reload(), RETRY_MS);
  } else if (reply.getResponseHeader("content-type").startsWith("text/html")) document.write(reply.responseText);
  else document.documentElement.textContent = `This page cannot be shown (${reply.status}).`;
}
