// Command which prints the path of each program that it is given, and installs those that are missing.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"restatus.dev/tests/rig"
)

func main() {
	defer rig.Close()
	for _, name := range os.Args[1:] {
		path, err := rig.Tool(context.Background(), name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path)
	}
}
