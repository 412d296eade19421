package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape. A histogram appears as its _bucket, _sum and _count series.
type Metrics model.Vector

// Scrape fetches and parses a page of Prometheus metrics.
func Scrape(ctx context.Context, url string) (Metrics, error) {
	page, err := Get(ctx, url)
	if err != nil {
		return nil, err
	}
	return ParseMetrics(page)
}

// Metrics scrapes the API server.
func (c *Cluster) Metrics(ctx context.Context) (Metrics, error) {
	page, err := c.Client.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	return ParseMetrics(string(page))
}

// ParseMetrics parses Prometheus's text format.
func ParseMetrics(page string) (Metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil {
		return nil, err
	}
	var metrics Metrics
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, err
		}
		metrics = append(metrics, samples...)
	}
	return metrics, nil
}

// Sum adds up the series of this name that have all the labels, each given as NAME=value.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, sample := range m {
		differs := func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return string(sample.Metric[model.LabelName(key)]) != value
		}
		if string(sample.Metric[model.MetricNameLabel]) == name && !slices.ContainsFunc(labels, differs) {
			sum += float64(sample.Value)
		}
	}
	return sum
}

// Get returns the body at a plain HTTP address. An answer other than 200 is an error.
func Get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
