"""Heat maps as PNG files, and the page that shows them all."""
