// A link may lead to a part that is folded away, or into one.
function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let part = target?.closest("details"); part; part = part.parentElement.closest("details")) {
    part.open = true;
  }
  return target;
}

async function save(button) {
  const packed = Uint8Array.from(atob(button.dataset.file), (char) => char.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const content = await new Response(stream).arrayBuffer();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = button.title.split("/").slice(1).join("-");
  link.click();
}

function connect(player) {
  const [button, slider, label] = player.querySelector(".controls").children;
  const leads = player.dataset.leads.split(" ");
  let timer;
  const show = (at) => {
    slider.value = at;
    label.value = slider.ariaValueText = `t+${leads[at]}`;
    player.style.setProperty("--at", at);
  };
  const pause = () => {
    timer = clearInterval(timer);
    button.textContent = "Play";
  };
  button.addEventListener("click", () => {
    if (timer) return pause();
    timer = setInterval(() => show((slider.valueAsNumber + 1) % leads.length), 350);
    button.textContent = "Pause";
  });
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link) reveal(link.hash);
  if (target.dataset.file) save(target);
});
addEventListener("hashchange", () => reveal(location.hash));
document.querySelectorAll(".player").forEach(connect);
reveal(location.hash)?.scrollIntoView();

// On a narrow screen the contents are a bar, whose height depends on how it wraps.
new ResizeObserver(([{ target }]) => {
  const isBar = target.offsetWidth === document.body.offsetWidth;
  document.documentElement.style.setProperty("--bar", `${isBar ? target.offsetHeight : 0}px`);
}).observe(document.querySelector("nav"));
