"""Events, the catalogue, the live hypergraph, model versions and the recommender. No torch, web or Redis."""
