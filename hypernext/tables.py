"""What a recommender knows, as tables for batch use."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

import polars as pl

from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender

LIST_SCHEMA: Final = pl.Schema(
    {"user_id": pl.String, "rank": pl.Int16, "item_id": pl.String, "score": pl.Float32, "title": pl.String}
)


def recommendations(
    recommender: Recommender, histories: Iterable[list[tuple[str, bytes]]], request: Query
) -> pl.DataFrame:
    """Answer the same request for each batch of (user id, packed history)."""
    parts = [LIST_SCHEMA.to_frame()]
    for batch in histories:
        queries = [replace(request, user_id=user_id, stored=stored) for user_id, stored in batch]
        rows = [
            (query.user_id, rank, item["item_id"], item["score"], item.get("title"))
            for query, answer in zip(queries, recommender.recommend(queries), strict=True)
            for rank, item in enumerate(answer.items, 1)
        ]
        parts.append(pl.DataFrame(rows, LIST_SCHEMA, orient="row"))
    return pl.concat(parts).sort("user_id", "rank")


def item_vectors(recommender: Recommender) -> pl.DataFrame:
    ids, static, dynamic = recommender.embeddings()
    return pl.DataFrame({"item_id": ids, "static": static, "dynamic": dynamic})
