package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// playVolume takes a volume through its life: it is claimed, released and deleted.
func playVolume(ctx context.Context, u *user) error {
	volume, claim := &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}
	if err := u.create(ctx, volume, volumeManifest(u.name, u.name)); err != nil {
		return err
	}
	// A claim that finds no available volume waits up to 15 seconds for the binder's next round.
	if err := u.await(ctx, volume, "available", func() bool { return volume.Status.Phase == corev1.VolumeAvailable }); err != nil {
		return err
	}
	if err := u.create(ctx, claim, claimManifest(u.name, u.name)); err != nil {
		return err
	}
	if err := u.await(ctx, claim, "bound", func() bool { return claim.Status.Phase == corev1.ClaimBound }); err != nil {
		return err
	}
	u.pause()
	if err := u.remove(ctx, claim); err != nil {
		return err
	}
	return u.remove(ctx, volume)
}

func volumeManifest(name, class string) string {
	return fmt.Sprintf(`
metadata: {name: %[1]s}
spec:
  storageClassName: %[2]s
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disks.example.com, volumeHandle: %[1]s}`, name, class)
}

// claimManifest is one line of YAML, so that it also serves as a StatefulSet's claim template.
func claimManifest(name, class string) string {
	return fmt.Sprintf(`{metadata: {name: %s}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		name, class)
}
