package main

import (
	"context"
	"net"
	"time"
)

// startDelayLine relays TCP to target until the context ends, and adds so much to each round trip.
func startDelayLine(ctx context.Context, target string, roundTrip time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(far, near, roundTrip/2)
			go copyLate(near, far, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

// copyLate reads on while earlier bytes wait, as a long wire does.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 256)
	go func() {
		defer close(wire)
		for {
			buffer := make([]byte, 32<<10)
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{buffer[:n], time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a broken connection also ends the reads
	}
}
