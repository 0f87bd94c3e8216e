# Adjusts the schemas of Kubernetes' own types within the CRD.

function indent(line) { return match(line, /[^ ]/) - 1 }

# Their descriptions would take the CRD past the 256 KiB that kubectl apply can hold.
skipping && (NF == 0 || indent($0) > skipping) { next }
{ skipping = 0 }
NF && indent($0) <= section { section = 0 }
/^ +(pod|meter):$/ && !section { section = indent($0) }
section && indent($0) > section + 6 && /^ +description: / { skipping = indent($0); next }

# Decoding a quantity such as 1e-999999999 would tie up the operator for good.
/pattern: .*KMGTPE\]i/ {
  sub(/pattern: .*/, "pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$")
}

{ print }
