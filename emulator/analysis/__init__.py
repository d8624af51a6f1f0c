"""Reading runs and drawing conclusions from them."""
