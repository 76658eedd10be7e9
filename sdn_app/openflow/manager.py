"""Runs the application on os-ken, which no longer comes with a launcher."""

import sys

from os_ken import cfg
from os_ken.base.app_manager import AppManager

from sdn_app.openflow.launch import APPLICATION

if __name__ == "__main__":
    cfg.CONF(args=sys.argv[1:], project="os_ken", default_config_files=[])
    AppManager.run_apps([APPLICATION])
