"""t2t-translate over HTTP, in LibreTranslate's protocol, with a page to try it."""
