"""The layers against the papers' formulas, on cases small enough to work by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from hypernext_engine.events import HOUR, Event, pack_history
from hypernext_engine.queries import Query
from hypernext_engine.ranking.requests import read_queries
from hypernext_engine.settings import HyperRecSection, STHGCNSection, TGSRecSection
from hypernext_models.blend import Blend
from hypernext_models.hyperrec import Block, HypergraphConvolution, Mixer
from hypernext_models.layers import MASKED, HarmonicEncoding, NeighbourAttention
from hypernext_models.losses import choose_loss
from hypernext_models.sthgcn import Relation, SpaceTime
from hypernext_models.tgsrec import CollaborativeLayer
from tests.worlds import START, first_visits, log, untrained


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


def test_convolution_on_two_hyperedges_that_share_a_node():
    # Hyperedges {0, 1} and {1, 2}: D = diag(1, 2, 1), B = diag(2, 2), and P starts as the identity.
    x, nodes, hyperedges = torch.tensor([[2.0], [4.0], [-8.0]]), torch.tensor([0, 1, 1, 2]), torch.tensor([0, 0, 1, 1])
    found = HypergraphConvolution(1)(x, nodes, hyperedges, torch.tensor([1.0, 2, 1]), torch.tensor([2.0, 2]))
    first, second = (2 + 4 / 2**0.5) / 2, (4 / 2**0.5 - 8) / 2
    assert_close(found, torch.tensor([[first], [(first + second) / 2**0.5], [second]]).relu())


@pytest.mark.parametrize("count", [2, 3], ids=["gate", "fusion"])
def test_mixing_weights_are_a_softmax_of_z_tanh_w_x(count):
    mixer, vectors = Mixer(4), torch.randn(count, 4)
    w, z = mixer.score[0].weight, mixer.score[2].weight[0]
    odds = [math.exp(z @ torch.tanh(w @ vector)) for vector in vectors]
    assert_close(mixer(*vectors), sum(odd / sum(odds) * vector for odd, vector in zip(odds, vectors, strict=True)))


def test_intent_weights_are_the_normalised_incidence_of_the_last_closed_window(tmp_path):
    _, recommender = untrained(first_visits(60, users=6, items=15), tmp_path, window_days=0.1)
    others = [(f"x{n}", "i1", START + 1) for n in range(3)] + [(f"y{n}", "i9", START + 2) for n in range(5)]
    recommender.catch_up(log([("a", "i0", START), ("a", "i1", START), *others]))
    query = Query(START + HOUR, stored=pack_history([Event("i0", START), Event("i1", START), Event("i2", START + 9)]))
    histories = read_queries([query], recommender.catalogue, recommender.graph.types, recommender.profile)[1]
    weights = recommender.vectors.encoder.encode_inputs(histories, recommender.catalogue.shelf)["intent_weights"]
    # B = 2, and D = 1 for i0 and 4 for i1. The event in the open window borrows the same hyperedge.
    assert_close(torch.from_numpy(weights[0]), torch.tensor([[1 / 2**0.5, 1 / 8**0.5, 0]] * 3))


def test_self_attention_is_causal_and_scaled():
    block, x = Block(HyperRecSection(width=8, length=3)).eval(), torch.randn(1, 3, 8)
    found = block(x, torch.tensor([[[1, 0, 0], [2, 1, 0], [3, 2, 1]]]), keep=torch.tensor([1]))
    o = block.attention_norm(x[0, :2])
    attention = (o @ block.query(o[1]) / 8**0.5 + block.distance_bias[[1, 0]]).softmax(0)
    middle = x[0, 1] + attention @ block.value(o)
    assert_close(found[0], middle + block.feed(block.feed_norm(middle)))


def test_harmonic_encodings_multiply_to_a_kernel_of_the_difference():
    encode = HarmonicEncoding(4, fastest=1.0, slowest=0.01)
    assert_close(encode(torch.tensor(7.0)) @ encode(torch.tensor(5.0)), torch.tensor(math.cos(2) + math.cos(0.02)))


def test_neighbour_attention_is_multi_head_attention():
    layer, query, messages = NeighbourAttention(3, 5, 4, heads=2), torch.randn(2, 3), torch.randn(2, 3, 5)
    layer.values.normal_()
    found = layer(query, messages, torch.tensor([[0, 0, MASKED], [MASKED] * 3]))
    heads = zip(layer.query(query[0]).chunk(2), layer.keys, layer.values, strict=True)
    present = messages[0, :2]
    assert_close(found[0], torch.cat([(present @ k.T @ q / 2**0.5).softmax(0) @ (present @ v) for q, k, v in heads]))
    assert_close(found[1], torch.zeros(4))


def test_mean_pooling_weighs_all_edges_alike():
    layer = CollaborativeLayer(TGSRecSection(width=8, pooling="mean")).eval()
    node, neighbours, times = torch.randn(1, 8), torch.randn(1, 3, 8), torch.randn(1, 3, 16)
    mean = neighbours[:, :2].mean(1)
    expected = node + mean + layer.feed(torch.cat([mean, node], -1))
    assert_close(layer(node, neighbours, times, torch.tensor([[5.0, 9, -1]])), expected)


@pytest.mark.parametrize(
    ("composition", "formula"),
    [
        ("add", torch.add),
        ("subtract", torch.sub),
        ("multiply", torch.mul),
        ("correlate", lambda h, r: torch.fft.irfft(torch.fft.rfft(h).conj() * torch.fft.rfft(r))),
    ],
)
def test_composition_operators(composition, formula):
    relation, h = Relation(STHGCNSection(width=8, composition=composition)), torch.randn(2, 8)
    relation.vector.normal_()
    assert_close(relation(h), formula(h, relation.vector))


@pytest.mark.parametrize("kind", ["linear", "interpolated"])
def test_distance_encoders_are_straight_lines_between_the_bounds(kind):
    encode = SpaceTime(STHGCNSection(width=8, distance_encoder=kind), reach_km=20)
    near, quarter, far, beyond = encode(torch.zeros(4), torch.tensor([0.0, 5, 20, 900]))
    assert_close(quarter, 0.75 * near + 0.25 * far)
    assert_close(beyond, far)
    assert not torch.allclose(near, far)


def softplus(x):
    return math.log1p(math.exp(x))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("softmax", -math.log(math.exp(2) / (math.exp(2) + 3 * math.exp(1) + 1))),
        ("bpr", 0.75 * softplus(1 - 2) + 0.25 * softplus(0 - 2)),
        ("bce", softplus(-2) + 0.75 * softplus(1) + 0.25 * softplus(0)),
    ],
)
def test_losses_with_a_sampled_negative_that_stands_for_three(name, expected):
    scores, weights = torch.tensor([[2.0, 1, 0, -math.inf]]), torch.tensor([1.0, 3, 1, 1])
    assert choose_loss(name, 0)(scores, torch.tensor([0]), weights.log()).item() == pytest.approx(expected, rel=1e-5)


def test_the_top_heavy_loss():
    share = math.exp(2) / (math.exp(2) + 1)
    loss = choose_loss("softmax", 0.25)(torch.tensor([[2.0, 0]]), torch.tensor([0]), torch.zeros(2))
    assert loss.item() == pytest.approx((1 - share**0.25) / 0.25, rel=1e-4)


def test_a_blend_ignores_a_feature_that_never_varied():
    blend, features = Blend(torch.tensor([1.0, 0]), (8, 4)), torch.stack([torch.randn(50), torch.zeros(50)], 1)
    blend.standardise(features)
    blend.output.weight.normal_()
    assert_close(blend(features + torch.tensor([0, 9.0])), blend(features))
