-- A plain SET, which a full server would refuse.
return redis.call('SET', base .. 'rounds', ARGV[1])
