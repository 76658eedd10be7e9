"""The Mininet backend: a run in network, mount and PID namespaces of its own.

    launcher (the user; writes the run folder)
    └─ init (root; process 1 of the sandbox; builds Mininet and holds its CLI)
       ├─ ovsdb-server, ovs-vswitchd
       ├─ the relay and the background traffic, if need be (the user)
       ├─ the controller (the user)
       ├─ the fork server, which forks the agents
       └─ an agent on each host (the user)

Root is that of a user namespace, where one will do, and then the user is that root too.

When init ends, the kernel removes everything in the sandbox. Init ends when its socket to the
launcher closes, so nothing is left however a run ends. Only a cgroup would stay, so a run with CPU
limits has a clean-up process beside init.
"""
