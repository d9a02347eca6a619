/*
 * rvm-fetch URL: copies one document to standard output, so that libcurl and TLS stay out of the
 * process that holds keys. rvm bounds the size and the time. After a failure, standard error has
 * the reason, and the exit status is an error's kind.
 */
#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "support/file.h"

#define SET(easy, option, value) INVARIANT(curl_easy_setopt(easy, option, value) == CURLE_OK)

enum {
    HTTP_OK = 200,
    HTTP_FORBIDDEN = 403, /* an object store's answer for a name that it lacks */
    HTTP_NOT_FOUND = 404,
    HTTP_GONE = 410
};

static long status_of(CURL *easy)
{
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *easy)
{
    struct error unused;
    bool passed = status_of(easy) == HTTP_OK &&
                  file_write_fd(fileno(stdout), "output", span_of(bytes, size * count), &unused);
    return passed ? size * count : 0;
}

static bool judge(CURL *easy, CURLcode result, const char *reason, struct error *error)
{
    long status = status_of(easy);
    if (status == HTTP_FORBIDDEN || status == HTTP_NOT_FOUND || status == HTTP_GONE)
        return fail(error, ERROR_NOT_FOUND, "the server answered %ld", status);
    if (status != 0 && status != HTTP_OK)
        return fail(error, ERROR_NETWORK, "the server answered %ld%s", status,
                    status / 100 == 3 ? ", and rvm follows no redirect; give the final URL" : "");
    return result == CURLE_OK ||
           fail(error, ERROR_NETWORK, "%s", *reason ? reason : curl_easy_strerror(result));
}

static bool fetch(const char *url, struct error *error)
{
    char reason[CURL_ERROR_SIZE] = "";
    const char *authorities = getenv("SSL_CERT_FILE");
    /* A stale checkpoint from a proxy would look like a rollback. */
    struct curl_slist *headers = curl_slist_append(NULL, "Cache-Control: no-cache");
    CURL *easy = curl_easy_init();
    INVARIANT(easy && headers);
    SET(easy, CURLOPT_URL, url);
    SET(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    SET(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(easy, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    SET(easy, CURLOPT_USERAGENT, "rvm");
    SET(easy, CURLOPT_HTTPHEADER, headers);
    SET(easy, CURLOPT_ERRORBUFFER, reason);
    SET(easy, CURLOPT_WRITEFUNCTION, on_body);
    SET(easy, CURLOPT_WRITEDATA, easy);
    if (authorities && *authorities)
        SET(easy, CURLOPT_CAINFO, authorities);
    bool ok = judge(easy, curl_easy_perform(easy), reason, error);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (argc == 2 ? fetch(argv[1], &error)
                  : fail(&error, ERROR_USAGE, "rvm-fetch is run by 'rvm pull', with one URL"))
        return 0;
    fprintf(stderr, "%s\n", error.text);
    return (int)error.kind;
}
