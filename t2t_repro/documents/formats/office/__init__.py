"""Word, PowerPoint, Excel and OpenDocument text: zips of XML, of which only text is rewritten."""
