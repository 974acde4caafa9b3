/* The input is a request without its size. Its body is also read as the response to it. */
#include "tests/fuzz/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = reader_of(bytes_of(data, size));
    struct request_header header;
    if (wire_read_request_header(&in, &header, NULL) != LEAT_OK)
        return 0;
    const struct api *api = api_find(header.key);
    leat_bytes body = bytes_of(in.next, in.left);
    message_properties_hold(api->request, api_format(api, header.version), body);
    message_properties_hold(api->response, api_format(api, header.version), body);
    return 0;
}
