import pytest

from hypernext_engine.recommender import Recommender
from hypernext_training.trainer import train


@pytest.fixture(scope="session")
def tgsrec_version(shop_dataset, quick_settings, tmp_path_factory):
    settings = quick_settings.model_copy(update={"encoder": "tgsrec"})
    return train(shop_dataset, settings, tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture
def shop(shop_version):
    return Recommender.load(shop_version)


@pytest.fixture
def city(city_version):
    return Recommender.load(city_version)
