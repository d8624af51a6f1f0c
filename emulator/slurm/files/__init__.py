"""Readers for the files of a site folder, which `site_folder.read_site` puts together."""
