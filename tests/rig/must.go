package rig

// Must is for set-up that only a broken rig or checkout can fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
