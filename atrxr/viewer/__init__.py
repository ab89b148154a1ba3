"""Looking through a store's frames in a browser, on Bokeh's server."""
