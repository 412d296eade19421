package main

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// playJob creates a Job of four completions, and raises its parallelism while it runs.
func playJob(ctx context.Context, u *user) error {
	job := &batchv1.Job{}
	err := u.create(ctx, job, fmt.Sprintf(`
metadata: {name: %s}
spec: {completions: 4, parallelism: 2, template: %s}`, u.name, podTemplate(u.name, corev1.RestartPolicyNever)))
	if err != nil {
		return err
	}
	if err := u.editSoon(ctx, job, `{"spec": {"parallelism": 4}}`); err != nil {
		return err
	}
	return u.awaitEnd(ctx, job, "complete", func() bool { return job.Status.CompletionTime != nil && *job.Spec.Parallelism == 4 })
}

// playCronJob resumes a daily CronJob that missed its run 12 hours ago. It therefore starts exactly
// one Job, at once, where a schedule of every minute would start one or two after a long wait.
func playCronJob(ctx context.Context, u *user) error {
	missed := time.Now().UTC().Add(-12 * time.Hour)
	cron := &batchv1.CronJob{}
	err := u.create(ctx, cron, fmt.Sprintf(`
metadata: {name: %s}
spec:
  schedule: "%d %d * * *"
  timeZone: UTC
  suspend: true
  jobTemplate: {spec: {template: %s}}`, u.name, missed.Minute(), missed.Hour(), podTemplate(u.name, corev1.RestartPolicyNever)))
	if err != nil {
		return err
	}
	lastRun := fmt.Sprintf(`{"status": {"lastScheduleTime": %q}}`, missed.Add(-24*time.Hour).Format(time.RFC3339))
	if err := u.client.Status().Patch(ctx, cron, mergePatch(lastRun)); err != nil {
		return err
	}
	if err := u.editSoon(ctx, cron, `{"spec": {"suspend": false}}`); err != nil {
		return err
	}
	return u.awaitEnd(ctx, cron, "done with its run", func() bool {
		return cron.Status.LastSuccessfulTime != nil && len(cron.Status.Active) == 0
	})
}
