"""The step between sudo and the sandbox, run by its path with the standard library alone.

sudo closes descriptors and clears the environment. So this connects to the launcher, while its
address is still in reach, and becomes the command that it is sent, with the socket kept open.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    launcher = socket.socket(socket.AF_UNIX)
    launcher.connect(f"\0{sys.argv[1]}")
    with launcher.makefile("rb", buffering=0) as lines:  # what follows the line is not ours
        line = lines.readline()
    if not line:
        sys.exit()
    command, environment = json.loads(line)
    launcher.set_inheritable(True)
    os.execve(command[0], [*command, str(launcher.fileno())], environment)
