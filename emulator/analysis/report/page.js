(async () => {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  for (const [key, { data, layout }] of Object.entries(figures)) {
    await Plotly.newPlot(key, data, layout, {
      responsive: true,
      displaylogo: false,
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
      toImageButtonOptions: { format: "svg", filename: key },
    });
    // Let the browser show each chart before it draws the next.
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.drawn = "true";
})();
