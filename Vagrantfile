# `vagrant up testbed`, `vagrant ssh`, then `flowbid run --cli`.
#
# The default box is Canonical's Ubuntu 22.04 for VirtualBox on x86-64, fetched by URL so that it
# depends on no box registry. For libvirt or Arm, set FLOWBID_BOX to a Debian or Ubuntu box that
# you have, and FLOWBID_BOX_URL if it must be fetched.

Vagrant.configure("2") do |config|
  config.vm.define "testbed", primary: true do |testbed|
    testbed.vm.hostname = "testbed"
    testbed.vm.box = ENV.fetch("FLOWBID_BOX", "flowbid-jammy")
    if ENV["FLOWBID_BOX_URL"] || !ENV["FLOWBID_BOX"]
      testbed.vm.box_url = ENV.fetch(
        "FLOWBID_BOX_URL",
        "https://cloud-images.ubuntu.com/jammy/current/jammy-server-cloudimg-amd64-vagrant.box"
      )
    end
    testbed.vm.synced_folder ".", "/vagrant"

    %w[virtualbox libvirt].each do |provider|
      testbed.vm.provider provider do |machine|
        machine.memory = 4096
        machine.cpus = 2
      end
    end

    testbed.vm.provision "shell", privileged: false, inline: <<~'SHELL'
      set -e
      # A synced folder is slow, and may not hold the links of a virtual environment.
      cat > ~/.flowbid.sh <<'PROFILE'
      export FLOWBID_VENV=$HOME/flowbid-venv
      export PATH=$FLOWBID_VENV/bin:$PATH
      cd /vagrant
      PROFILE
      grep -q flowbid.sh ~/.profile || echo '. ~/.flowbid.sh' >> ~/.profile
      . ~/.flowbid.sh
      bash scripts/setup
      # The kernel would drop part of a wide multicast. flowbid sets nothing machine-wide itself.
      echo net.core.netdev_max_backlog=100000 | sudo tee /etc/sysctl.d/90-flowbid.conf
      sudo sysctl --quiet --load /etc/sysctl.d/90-flowbid.conf
    SHELL
  end
end
