import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.mininet


def test_a_workload_of_ones_own_with_dropout_agrees_with_the_simulator(flowbid):
    changes = (
        f"data.dataset={ROOT}/examples/spirals.py:Spirals",
        f"training.model={ROOT}/examples/normed_net.py:NormedNet",
        f"training.aggregator={ROOT}/examples/clipped_mean.py:ClippedMean",
        "training.trainer=fedprox",
        "data.partition={use: dirichlet, alpha: 5}",
        "--no-report",
    )
    real, simulated = flowbid.run(*changes).ok(), flowbid.run("--simulate", *changes).ok()
    assert real.consumers == simulated.consumers
    assert real.consumer["accuracy"] > 0.5


WIDE_NORM = """
from torch import nn
class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.BatchNorm1d(784), nn.Linear(784, 10))
"""


@pytest.mark.mininet
@pytest.mark.parametrize("bits", [32, 8])
def test_a_model_of_many_statistics_has_one_hash_and_its_predicted_bytes(flowbid, bits):
    settings = f"training.model={flowbid.write('net.py', WIDE_NORM)}:Net", f"training.bits={bits}"
    simulated = flowbid.run("--simulate", *settings).ok()
    for overlay in "star", "tree":
        run = flowbid.run(*settings, f"network.overlay={overlay}").ok()
        cost = run.summary["overlay"]
        assert cost["link_bytes"] == pytest.approx(cost["predicted_link_bytes"], rel=0.1)
        assert run.consumer == simulated.consumer
