// Command dns is a name server that knows one name: dns NAME ADDRESS. It logs each question.
package main

import (
	"log"
	"net"
	"net/netip"
	"os"

	"golang.org/x/net/dns/dnsmessage"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: dns NAME IPV4_ADDRESS")
	}
	name, address := os.Args[1]+".", netip.MustParseAddr(os.Args[2])
	conn, err := net.ListenPacket("udp", ":53")
	if err != nil {
		log.Fatal(err)
	}
	packet := make([]byte, 1500)
	for {
		size, client, err := conn.ReadFrom(packet)
		if err != nil {
			log.Fatal(err)
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		question := query.Questions[0]
		log.Println(question.Type, question.Name)
		reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
		if question.Name.String() != name {
			reply.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: address.As4()},
			}}
		}
		answer, err := reply.Pack()
		if err == nil {
			_, err = conn.WriteTo(answer, client)
		}
		if err != nil {
			log.Println(err)
		}
	}
}
