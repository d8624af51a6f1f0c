"""Reports. A chart is described once, and drawn by plotly for the page or matplotlib for papers."""
