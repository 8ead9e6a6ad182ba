"""One module per corpus, each of which defines `CORPUS`, and the nickname rules that two of them share."""
