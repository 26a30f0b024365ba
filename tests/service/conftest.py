"""One Redis, one cluster and one running service for the whole suite. Tests keep apart by key prefix or by user id."""

import os
import secrets

import pytest

from hypernext_service.bulk import import_dataset
from hypernext_service.options import Options
from tests.service.harness import Redis, Server, data_folder, redis_cluster


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as (url, _):
        yield url


@pytest.fixture(params=["single", "cluster"])
def any_redis_url(request):
    return request.getfixturevalue("redis").url if request.param == "single" else request.getfixturevalue("cluster_url")


@pytest.fixture(scope="session")
def shop(redis, shop_version, shop_dataset, tmp_path_factory):
    with Server(data_folder(tmp_path_factory.mktemp("shop"), shop_version), redis=redis.url) as server:
        import_dataset(server.options, shop_dataset)
        yield server


@pytest.fixture
def data(shop_version, tmp_path):
    return data_folder(tmp_path / "data", shop_version)


@pytest.fixture
def name():
    """An id or a key prefix that no other test uses."""
    return secrets.token_hex(6)


@pytest.fixture
def options(redis, data, name):
    """For a new, empty store."""
    return Options(data=data, redis=redis.url, redis_prefix=name, device="cpu")


@pytest.fixture(scope="session")
def thorough():
    """THOROUGH=1 runs the long versions of the randomised tests."""
    return bool(os.environ.get("THOROUGH"))
