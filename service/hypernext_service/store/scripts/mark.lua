-- An empty entry to trim up to. It stays behind, and tells a reader how far the trimmed part reached.
return log('mark', '', 0)
