"""All prose, table formats, plots and pages, from results alone. Matplotlib and Jinja2 load on first use."""
