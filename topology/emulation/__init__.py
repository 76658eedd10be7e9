"""Emulating a network in Mininet and Open vSwitch. All but `capabilities` needs the sandbox."""
