# The web server.
Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 10}
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: web, VpcId: vpc-0123456789abcdef0}
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: admin, VpcId: vpc-0123456789abcdef0}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {CidrBlock: 10.0.0.0/24, VpcId: vpc-0123456789abcdef0}
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: '10.0.0.18'
  CfnInplaceMarker:
    Type: AWS::CloudFormation::WaitConditionHandle
    Metadata:
      Note: cfn-inplace is changing this stack. Do not deploy until this resource is gone.
      CfnInplaceRun: '20261226-090441-487a'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqlVUtz2zYQ/issz5LNl8THzW0zGR2aydSd5OBoOCCwlDCmABYEpSga/ffugg9rYvvSyBd5sbvfvr5PF79tmPKLi3/S5rlu9Mkv/A54b6Q9L3dG923nL/zOMv5MXoodAD1OUKFVCvzKjCrYqSt4o3tRa3NgVmpV9N0SWGeXYRFGcbJap1kehFHhEt1j+L0I6nqVp8myClawTFPGlzkP82XI8iSrwyqJ0wQxGOe6VxaBbvPgg4Ed4qB9RkJjy4yVdrBjUWjhrGWVbNAInV88bRf+nnWl0Q22UbOmgyt2B+YIhp4vfqN3krOmdL09ugfqVGHhisNglssgzYNonecVJBHPWAbk05UnqYRG2CHzAksDUwpmWVmdLeEHrkScoXV4F/9R/qB5Zv71iqXxPVM7+NVCGB8nMO2xnPcoFQLXbIoHhRnCfJWFEKUCUg4iCNBNwFGSjxLw3RV9bPkQgV8wYtoEq7iAmiJqow9Ytt/tlkECQZoE2WodVSCqrPKxM6vffV04M9SRCKmIOK3yJMIgGogBLlugQRlocMsgKM04ja2D/QHKzavTveE0y2lEmPjtGTJrjax6i86qbxrsjjU9vDvOgz4S7Hgs/xPI/2zkkVnYtP4LXhjc0V+Y/YyCnZ1wceMlDFcxJ/be2xoIaYcI3dL9ty0o4Uhh9zS2v2EonQ5hrvGz0S0Yx46F/wksycBmuhK04fI/0vU8gqWBj6VfMFmNGA/iINVwu1KVKCV8HCpZbi+diHdimFdMQ3en2GiSlYmHBhjfD8um9i04YXoQwkBHOfwvDn17pQul5kC5hmcXBFHQORAC7BXJFauI65frwHxxRpvkpYEaDCjqcWIrrkCqXal72/YuLwG1upH8PBWN+6QtH1pt7BynW+Kbo/NRN/0Bylqa7uV9NGrVnGdbp1jb7fWL04lJW6J8lm+/oATKpiSkAyqGmB+R2SeEa6A7Y9+H2T4d5IA9lV/1/Bn3OGwICz8p1CcmiOzDxJS2MG/LKBzHNAdt5E4qzCgkKhTpMQ/iFV/ldRpESRxBLFgq8iAJA2Axr2ORMMarmvMgCHhaV0lSZaj3sUClrxjPYry3f3tMhbMrD8w8I5Lvk1KUN1yn6we6ER8zsjrIk1WQ8jXePrrue0VRT09JlCySKF/4/nZLFJ1i4gyLqOsoCzIeMVa9iknCIcYpVDn1SJucUkTZigVM8BQrz6s1/JwC+eF5A5uKb8rDzz/nFgrv4etjUXz4IyqKzSgTw+sL30Z3z9sc2A42ovDwMF+L6+w1phnS2/gOr9jo6fUVc+fsnrf0/nR6viE5L7zg5QUr7ysFlsB/Q0aP/946TOQvvCfn8RWq7fT+O9F3yP0Xqg1dyxuwn5CDhXePvyn334+C3Sb/UN0G0OeLu1f6VZwqwq9vuQxj2LXRN4W0f0rXi3i1ol04F9IJTPAR7IO143ruZgkeQsLVIg6HiMnfATpnctler/8ByDjr4w==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
