//go:build soak

package history

import (
	"flag"
	"testing"
)

var soakWrites = flag.Int64("writes", 100_000, "acknowledged writes in the soak, shared among the settings")

func TestSoakLosesNoWrite(t *testing.T) {
	n := int64(len(settings))
	wantNothingLost(t, (*soakWrites+n-1)/n, 300)
}
