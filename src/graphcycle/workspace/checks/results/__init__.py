"""Per-test results from the user's own command.

`injection` puts the files of `injected/` in the command's way. Each runner that starts then writes one
report, which `reports` reads. `junit` reads the XML files of other runners.
"""
