// The floor: the four writes of each Site, with no watch, no cache and no marks.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// Each child's collection and manifest, with NAME for the Site's name.
var children = [][2]string{
	{"/api/v1/namespaces/bench/configmaps", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"NAME"},"data":{"greeting":"hello"}}`},
	{"/apis/apps/v1/namespaces/bench/deployments", `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"NAME"},"spec":{"replicas":1,` +
		`"selector":{"matchLabels":{"site":"NAME"}},"template":{"metadata":{"labels":{"site":"NAME"}},` +
		`"spec":{"containers":[{"name":"NAME","image":"nginx:1.27","ports":[{"containerPort":8080}]}]}}}}`},
	{"/api/v1/namespaces/bench/services", `{"apiVersion":"v1","kind":"Service","metadata":{"name":"NAME"},` +
		`"spec":{"selector":{"site":"NAME"},"ports":[{"port":80,"targetPort":8080}]}}`},
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	verb := flag.String("verb", "apply", "apply or create")
	concurrency := flag.Int("concurrency", 8, "requests in flight")
	sites := flag.Int("sites", 1000, "how many Sites there are")
	flag.Parse()
	cluster := config.GetConfigOrDie()
	client := must(rest.HTTPClientFor(cluster))

	send := func(name, method, path, contentType, body string) {
		request := must(http.NewRequest(method, cluster.Host+path, strings.NewReader(strings.ReplaceAll(body, "NAME", name))))
		request.Header.Set("Content-Type", contentType)
		response := must(client.Do(request))
		defer response.Body.Close()
		if answer := must(io.ReadAll(response.Body)); response.StatusCode >= 300 {
			log.Fatalf("%s %s: %s", method, path, answer)
		}
	}
	names := make(chan string)
	for range *concurrency {
		go func() {
			for name := range names {
				for _, child := range children {
					if *verb == "apply" {
						send(name, "PATCH", child[0]+"/"+name+"?fieldManager=floor&fieldValidation=Ignore", "application/apply-patch+yaml", child[1])
					} else {
						send(name, "POST", child[0], "application/json", child[1])
					}
				}
				send(name, "PATCH", "/apis/bench.example.com/v1/namespaces/bench/sites/"+name+"/status",
					"application/merge-patch+json", `{"status":{"url":"http://NAME.bench.svc"}}`)
			}
		}()
	}
	for n := range *sites {
		names <- fmt.Sprintf("site-%d", n)
	}
	// It stays, like an operator, so that its use of memory can be read.
	<-signals.SetupSignalHandler().Done()
}
