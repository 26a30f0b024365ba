-- An entry to trim up to. It stays behind, and tells a reader how far the trimmed part reached.
-- Its padding makes it start a new node of the stream: Redis only flags the trimmed entries of a node that it keeps,
-- and an erased user's events would live on there, in memory and on disk.
return log('mark', string.rep(' ', 4096), 0)
