import networkx as nx


class RandomPlanner:
    """The worst that a valid planner can do: new random routes at every poll."""

    poll = 1.0

    def route(self, demands, survey, context):
        def wander(demand):
            lengths = {hop: context.rng.random() ** 4 for hop in survey.graph.edges}
            ends = demand.source, demand.target
            return nx.dijkstra_path(survey.graph, *ends, lambda a, b, _: lengths[a, b])

        return [wander(demand) for demand in demands]
