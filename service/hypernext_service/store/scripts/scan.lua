-- One step of SCAN. As a script, it runs on whichever node holds the partition.
return redis.call('SCAN', ARGV[1], 'MATCH', base .. ARGV[2] .. '*', 'COUNT', 2000)
