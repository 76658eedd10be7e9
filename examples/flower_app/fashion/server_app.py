"""FedAvg, with the global model tested after each round."""

from flwr.app import ArrayRecord, ConfigRecord, Context, MetricRecord
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from torch.utils.data import DataLoader

from fashion import task
from fashion.data import dataset

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    config = context.run_config

    def test_globally(round: int, arrays: ArrayRecord) -> MetricRecord:
        net = task.Net()
        net.load_state_dict(arrays.to_torch_state_dict())
        loss, accuracy = task.test(net, DataLoader(dataset(config["data-folder"], "t10k"), 250))
        return MetricRecord({"accuracy": accuracy, "loss": loss})

    share = config["fraction-train"]
    FedAvg(fraction_train=share, fraction_evaluate=share).start(
        grid=grid,
        initial_arrays=ArrayRecord(task.Net().state_dict()),
        train_config=ConfigRecord({"lr": config["learning-rate"]}),
        num_rounds=config["num-server-rounds"],
        evaluate_fn=test_globally,
    )
