"""The shim between the controller and OpenFlow 1.3. Nothing else imports os-ken or Ryu."""
