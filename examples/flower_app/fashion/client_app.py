"""What a client does with the global model."""

from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from fashion import task
from fashion.data import loaders

app = ClientApp()


def received(msg: Message) -> task.Net:
    net = task.Net()
    net.load_state_dict(msg.content["arrays"].to_torch_state_dict())
    return net


@app.train()
def train(msg: Message, context: Context) -> Message:
    net, (loader, _) = received(msg), loaders(context)
    loss = task.train(net, loader, context.run_config["local-epochs"], msg.content["config"]["lr"])
    history = context.state.setdefault("history", MetricRecord({"rounds": 0}))
    history["rounds"] += 1
    metrics = {"train_loss": loss, "rounds": history["rounds"], "num-examples": len(loader.dataset)}
    content = {"arrays": ArrayRecord(net.state_dict()), "metrics": MetricRecord(metrics)}
    return Message(RecordDict(content), reply_to=msg)


@app.evaluate()
def evaluate(msg: Message, context: Context) -> Message:
    _, loader = loaders(context)
    loss, accuracy = task.test(received(msg), loader)
    metrics = {"eval_loss": loss, "eval_acc": accuracy, "num-examples": len(loader.dataset)}
    return Message(RecordDict({"metrics": MetricRecord(metrics)}), reply_to=msg)
