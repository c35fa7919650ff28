"""Evaluates a solver in process, without a worker."""

from kpca_audit.runner.evaluation import compute_reference, evaluate_responses
from kpca_audit.workers.responses import Response
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.suite import Case


def evaluate_solver(solver, problem):
    def get_response(request):
        try:
            return Response(request, "answered", solver(request))
        except Refused as error:
            return Response(request, "refused", message=str(error))
        except Unsupported as error:
            return Response(request, "unsupported", message=str(error))

    first_request, *other_requests = problem.build_requests()
    responses = [get_response(first_request)]
    responses += [get_response(request) for request in other_requests if responses[0].answer]  # as in a worker
    return evaluate_responses(
        Case("case", problem), resolve_subject(solver, problem.kind), compute_reference(problem, cache=False), responses
    ).result
