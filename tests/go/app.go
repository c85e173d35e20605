// Serves routes with net/http's own router, and says which one a request reached: app ADDRESS "METHOD PATH"...
package main

import (
	"encoding/hex"
	"log"
	"net/http"
	"os"
	"regexp"
	"strconv"
)

var parameter = regexp.MustCompile(`\{(\w+)`)

func main() {
	for number, route := range os.Args[2:] {
		names := parameter.FindAllStringSubmatch(route, -1)
		http.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			reached := strconv.Itoa(number)
			for _, name := range names {
				reached += "," + hex.EncodeToString([]byte(r.PathValue(name[1])))
			}
			w.Header().Set("X-Reached", reached)
		})
	}
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
