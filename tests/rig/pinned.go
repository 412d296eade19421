package rig

import (
	"context"
	"fmt"
)

// PinnedTool is CondaTool for a program whose version matters, so it ignores $PATH.
func PinnedTool(ctx context.Context, name, spec string) (string, error) {
	path, err := installConda(ctx, name, spec)
	if err != nil {
		return "", fmt.Errorf("%s is missing: install micromamba\n%w", spec, err)
	}
	return path, nil
}
