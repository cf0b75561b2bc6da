/* Prints why a job ended.    cc why.c $(pkg-config --cflags --libs swhy) -o why && ./why 4182 */
#include <stdio.h>
#include <swhy/swhy.h>

int main(int argc, char** argv)
{
    swhy_context* context = swhy_new(NULL);
    swhy_answer* answer = swhy_explain(context, argc > 1 ? argv[1] : NULL);
    const swhy_status status = swhy_answer_status(answer);
    if (status == SWHY_OK)
        printf("%s (%s)\n", swhy_answer_get(answer, "cause.kind"),
               swhy_answer_get(answer, "cause.confidence"));
    else
        fprintf(stderr, "why: %s\n", swhy_answer_error(answer));
    swhy_answer_free(answer);
    swhy_free(context);
    return (int)status;
}
