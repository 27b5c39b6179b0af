"""People's text: paragraphs, markup, terms and file formats, around the translator."""
