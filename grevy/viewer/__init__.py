"""`grevy view` and `grevy info`: an index of a dataset, a server on loopback, and the web page in `page/`."""
