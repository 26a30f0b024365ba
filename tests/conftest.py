"""What every suite shares: two small generated data sets, and a model for each that is trained once per run.

Treat them as read-only, and copy a version's folder before changing anything in or beside it. The imports are inside
the fixtures so that a test that needs no model does not wait for torch.
"""

import pytest

SAMPLE_EVENTS = 6000

collect_ignore = ["release"]  # Run by name alone: see its conftest.py.


@pytest.fixture(scope="session", autouse=True)
def checked_kernels():
    """In this process only: the commands that tests start run as users' do."""
    from hypernext_engine import compiled

    compiled.check_steady_kernels = True


@pytest.fixture(scope="session")
def quick_settings():
    from hypernext_engine.settings import Settings

    return Settings(max_epochs=2)


@pytest.fixture(scope="session")
def shop_dataset():
    from hypernext_training.samples import shop

    return shop(events=SAMPLE_EVENTS)


@pytest.fixture(scope="session")
def city_dataset():
    from hypernext_training.samples import city

    return city(events=SAMPLE_EVENTS)


@pytest.fixture(scope="session")
def train_quickly(quick_settings, tmp_path_factory):
    from hypernext_training.trainer import train

    return lambda dataset: train(dataset, quick_settings, tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture(scope="session")
def shop_version(train_quickly, shop_dataset):
    return train_quickly(shop_dataset)


@pytest.fixture(scope="session")
def city_version(train_quickly, city_dataset):
    return train_quickly(city_dataset)
