//go:build soak

package history

import (
	"flag"
	"testing"
)

var soakWrites = flag.Int("writes", 100_000, "acknowledged writes in the soak, half under each strategy")

func TestSoakLosesNoWriteUnderStrictAndSafe(t *testing.T) { wantNothingLost(t, *soakWrites/2) }
