// Command etcd is a current, single-member etcd for throwaway control planes.
// Packaged builds are too old for the API server to serve watch-lists from them.
package main

import (
	"context"
	"flag"
	"log"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	cfg := embed.NewConfig()
	flag.DurationVar(&cfg.WatchProgressNotifyInterval, "watch-progress-notify-interval", 0, "how often idle watches learn the revision")
	cfg.LogLevel = "warn"
	cfg.UnsafeNoFsync = true
	cfg.EnableGRPCGateway = false
	// A lone member wins its election at the first timeout, which is most of its start-up time.
	cfg.TickMs, cfg.ElectionMs = 20, 200

	flag.StringVar(&cfg.Dir, "data-dir", "", "folder for the database (required)")
	client := flag.String("listen-client-urls", "http://127.0.0.1:2379", "the one URL to serve clients on")
	flag.Parse()
	address, err := url.Parse(*client)
	if err != nil || cfg.Dir == "" {
		flag.Usage()
		os.Exit(2)
	}
	cfg.ListenClientUrls = []url.URL{*address}
	cfg.AdvertiseClientUrls = cfg.ListenClientUrls
	cfg.ListenPeerUrls = nil

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		log.Fatal(err)
	}
	select {
	case <-ctx.Done():
		server.Close()
	case err := <-server.Err():
		log.Fatal(err)
	}
}
