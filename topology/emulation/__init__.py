"""A network made real, in Mininet and Open vSwitch. All but `capabilities` needs the sandbox."""
