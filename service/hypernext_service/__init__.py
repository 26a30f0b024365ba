"""The HTTP routes, the Redis store, batching and the console."""
