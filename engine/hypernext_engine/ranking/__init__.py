"""From a batch of queries to candidates, their evidence, and the best of them."""
