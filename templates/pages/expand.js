// A link into a collapsed section opens it.
function expandTarget(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  const details = target?.closest("details");
  if (!details) return;
  details.open = true;
  target.scrollIntoView();
}

expandTarget(location.hash);
addEventListener("hashchange", () => expandTarget(location.hash));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) expandTarget(link.hash); // the address may hold it already
});
